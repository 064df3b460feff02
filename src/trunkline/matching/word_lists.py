"""Everyday words, which tell English from other languages. The lists are model-written."""

from trunkline.matching.text import vocabulary

# English sentences are held together by these, and other languages hardly have them.
ENGLISH_GRAMMAR = vocabulary(
    """
    about after again any anything anyone and are aren be because been before between both but can cannot
    cant could couldn did didn didnt does doesn doesnt don dont each every from get give going got had has
    hasn have haven here his how hows into isn it its ive just know let like ll many might more much must my
    need next not now off only other our out please pls should show some something still tell than thank
    thanks that thats the their them then there these they this those too under until up very wanna want
    wasn were what whats when where wheres which who whose why with without won would yes yet you your
    """
)
# With no embedding model there is no dictionary, so these stand in for one.
ENGLISH_WORDS = vocabulary(
    """
    account add ago all also another answer apply ask away back bad best big bill book bring buy bye call
    cancel card change cheap check close compare cost create current day delete down due email end find
    first fix free go good great hello help hey hi high home hour item job keep last late latest leave left
    list long look lost low make mean money month most move name near new number ok okay old one open order
    over own pay people per place play price put read really remove report right run same say search second
    see send set shop small start stop sure take talk think three time today tomorrow top track try turn two
    update use wait way week well work write wrong year yesterday
    """
)
# Common in English, and words of other languages too.
AMBIGUOUS = vocabulary(
    "a am an as at by d do for he her i if im in is m me n no of on or re s so t to u us ve vs w was we will"
)
# They hold sentences together in the most used other languages, so they say nothing of the subject.
FOREIGN_GRAMMAR = vocabulary(
    """
    aber auch auf aus bei bitte brauche das dem den der des die diese dieser du ein eine einem
    einen einer es fur gibt habe haben ich ihr ist kann kannst konnen mein meine meinem meinen
    meiner meines mich mir mit mochte nach nicht noch oder sich sie sind uber und unser unsere
    viel viele vom von wann warum welche welcher wer wie wir wird wo zu zum zur al como con cual
    cuales cuando cuanto cuantos cuantas de del donde el en esta estan este favor la las lo los
    mi mis necesito para por puedo puedes que quien quiero se su sus tengo tiene un una y au aux
    avec ce cette combien dans est et il je le les ma mes moi mon ne nous ou pas peux plait pour
    pouvez quand quel quelle quelles quels qui sont suis sur une veux voudrais votre vous che
    cosa dei della di e gli ho mia mio non posso quale quali quanto sono voglio vorrei com da
    dos em eu meu meus minha nao o onde os preciso qual quero tem um uma voce een heb het hoe
    hoeveel ik kan met mijn naar niet op voor waar wanneer wat welke wil zijn att det er hur
    hvad hvor jag jeg och og pa vad var chce czy gdzie ile jak jaki jest moj moja moje na nie
    prosze sie benim bir bu icin kac lutfen mu nasil nerede nedir ada anda apa bagaimana berapa
    dan dari dengan ingin ke mana saya tidak tolong untuk yang ang ko mga ng hai hain ka ki kya
    mera meri mujhe где для как какая какие какои когда меня мне мое мои моя можно мою моего
    пожалуиста сколько 어디 언제 어떻 어때 무엇 얼마 싶어 있나 있어 주세 알려 хочу что это
    मेरा मेरी मेरे मुझे क्या कहाँ कितना कितने हैं
    اين كيف متى اريد ماذا هذا هذه على الى
    """
)
# These are common in other languages, but one of them alone says nothing.
ALSO_ENGLISH = vocabulary("dame dime dove favor para pour")
# What tells languages apart, without accents. The last three are here so as not to pass for a neighbour.
COMMON_WORDS = {
    "en": ENGLISH_GRAMMAR | vocabulary("at by i is me of or to we"),
    "de": vocabulary(
        """
        aber alle auch auf aus bei bin bitte brauche danke das dem den der des die diese diesem diesen dieser
        du ein eine einem einen einer es fur gestern gibt habe haben hallo hast heute ich ihr im ist kann
        kannst kein keine konnen konnte kostet letzte letzten mein meine meinem meinen meiner mich mir mit
        mochte morgen nach nein nicht noch oder sich sie sind uber und uns unser unsere viel viele vom von
        wann warum was welche welcher wer werden wie wir wird wo wurde zeig zeige zu zum zur
        """
    ),
    "fr": vocabulary(
        """
        ai annule annulez au aujourd aux avec avez avons bonjour ce ces cette combien dans de demain dernier
        derniere des donne du elle en est et etait il j je l la le les ma merci mes moi mon montre ne nos
        notre nous ou par pas peut peux plait pour pourquoi pouvez qu quand que quel quelle quelles quels qui
        sont suis sur un une veux vos votre voudrais vous
        """
    ),
    "es": vocabulary(
        """
        al ayer como con cual cuales cuando cuanta cuantas cuanto cuantos cuesta dame de del dime donde el en
        es esta estan este favor fue gracias hace hay hola hoy la las lo los manana mas mi mis muestrame
        necesito nuestro para pedido pero por puede puedes puedo que quien quiero quisiera se su sus tenemos
        tengo tiene un una y
        """
    ),
    "it": vocabulary(
        """
        al che ciao con cosa da dei del della di dove e favore gli grazie ho il la le lo mi mia miei mio non
        oggi per perche posso puoi quale quali quando quanti quanto questo sono un una voglio vorrei
        """
    ),
    "pt": vocabulary(
        """
        ao com como da das de do dos e em esta este eu favor foi hoje mais meu meus minha na nao o obrigada
        obrigado ola onde os para pedido pode por posso preciso qual quais quando quanto quantos que quero se
        tem tenho um uma voce
        """
    ),
    "nl": vocabulary(
        """
        alsjeblieft bedankt dat de die een en graag heb het hoe hoeveel ik is je kan kun met mijn naar niet op
        van vandaag voor waar wanneer wat welke wil zijn
        """
    ),
}
