import{A as e,E as t,Et as S,Ht as C,It as T,Mn as a,P,Rt as s,Sn as c,St as l,U,Ut as d,Wt as f,Zr as p,_n as m,gn as h,gr as g,k,kt as v,qr as y,w}from"./index-BWQuDDOQ.js";import{t as x}from"./Bench-CVqz-kYu.js";import{n,r,t as b}from"./useDocumentDraft-ByrV3Ayv.js";import{i,n as E,r as D,t as O}from"./usePreview-CjAce3rW.js";import{t as _}from"./values-DQwyZTXe.js";import{t as A}from"./Review-BEWF08xG.js";import{n as j,t as M}from"./ReadOnly-gWjBeOYP.js";import{t as N}from"./SaveBar-BRCcBsx_.js";import{t as o}from"./Snippet-DVZnI2sS.js";var F=p(y(),1),I=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,L=[`spec`,`version`],R=[`spec`,`comment`];function z(e,t){let S=new r(e).with(L,String(t)).with(R,void 0),[,C]=S.linesOf(L);return S.text.split(`
`).toSpliced(C,0,`  comment: ""`).join(`
`)}var B=g();function V(){let{name:T,version:a}=f({from:`/edit/template`}),[P,s]=[l(`template`,T,I,Number(a??0)),S()],c=`template ${T??``} ${a??``}`,[d,p]=[U(`publish`),j(`template`,T)];return B.jsx(t,{title:T?`New version of ${T}`:`New template`,under:T?B.jsx(C,{to:`/templates/$name`,params:{name:T},children:T}):B.jsx(C,{to:`/templates`,children:`Templates`}),children:p?B.jsx(M,{lock:p}):d?B.jsx(e,{query:s,children:t=>B.jsx(e,{query:P,children:e=>B.jsx(H,{id:c,of:T,stored:e,templates:t},c)})}):B.jsx(k,{children:`Writing a template takes the role author.`})})}function H({id:t,of:S,stored:C,templates:P}){let U=Math.max(0,...P.filter(({metadata:e})=>e.name===S).map(({spec:e})=>e.version)),f=S?U+1:void 0,{draft:p,text:m,base:g,lost:k,set:y,setText:j}=function(e,t,S){let C=b(e,t),{text:T,base:a}=F.useMemo(()=>S?function(e,t,S){let C=new r(t),T=C.textAt(L);if(T===String(S))return{text:e,base:t};let a=new r(e);return!a.readable||!C.readable?{text:e,base:t}:{text:a.textAt(L)===T?a.with(L,String(S)).text:e,base:C.with(L,String(S)).text}}(C.text,C.base,S):{text:C.text,base:C.base},[C.text,C.base,S]);return{...C,text:T,base:a,setText:e=>C.set(e,a)}}(t,F.useMemo(()=>f?z(C,f):C,[C,f]),f),M=l(`template`,S,I,U),o=F.useMemo(()=>f&&M.data?z(M.data,f):g,[M.data,f,g]),[R,V]=F.useState({}),[H,W]=F.useState({}),[G,K]=F.useState(),q=d(),J=E(e=>({text:m,values:_(R,e),searches:H}),async({text:e,values:t,searches:S},C)=>{let a={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return s(v.POST(`/v1/previews/cluster`,{signal:C,body:{cluster:a,searches:S,draft:await T(e)}}))}),Y=new r(m).textAt([`metadata`,`name`]),X=P.some(({metadata:e,status:t})=>e.name===Y&&t.clusters>0),Z=e=>()=>void T(m).then(t=>K({file:t,publish:e})),Q={what:`${S} v${U}`,base:g,mine:m,theirs:Y===S?o:g};return B.jsxs(B.Fragment,{children:[B.jsx(n,{...Q,onMerge:y}),B.jsxs(`div`,{className:`split`,children:[B.jsx(x,{text:m,onChange:j,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:J.answer}),B.jsx(w,{title:`Preview`,children:B.jsx(D,{preview:J,children:e=>B.jsxs(h,{defaultValue:`form`,children:[B.jsxs(h.List,{mb:`md`,children:[B.jsx(h.Tab,{value:`form`,children:`Form`}),B.jsx(h.Tab,{value:`manifests`,children:`Manifests`})]}),B.jsxs(h.Panel,{value:`form`,children:[e.length===0&&B.jsx(a,{c:`dimmed`,children:`There are no fields to show.`}),B.jsx(i,{entries:e,values:R,errors:O(J.answer),onChange:({key:e},t)=>V({...R,[e]:t}),onSearch:(e,t)=>W({...H,[e]:t})})]}),B.jsx(h.Panel,{value:`manifests`,children:B.jsx(u,{preview:J})})]})})})]}),B.jsxs(N,{draft:p,lost:k,children:[B.jsx(c,{variant:`filled`,onClick:Z(!0),children:`Publish…`}),X&&B.jsx(c,{onClick:Z(!1),children:`What would this draft do to the fleet?`})]}),G&&(G.publish?B.jsx(A,{title:`Publish ${Y}`,verb:`Publish`,change:{files:[G.file]},onClose:()=>K(void 0),onStarted:p.discard,onReleased:()=>void q({to:`/templates/$name`,params:{name:Y}}),children:B.jsx(e,{query:M,children:()=>B.jsx(n,{...Q})})}):B.jsx(A,{title:`If all its clusters moved to this draft`,change:{files:[G.file],upgrade:{}},onClose:()=>K(void 0)}))]})}function u({preview:{answer:e,pending:t}}){if(!e)return B.jsx(a,{c:`dimmed`,children:`They appear again once a preview succeeds.`});let S=e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`;return B.jsxs(m,{gap:`xs`,"aria-busy":t,children:[B.jsx(a,{c:`dimmed`,children:t?`Updating… This is from before your latest edit.`:S}),B.jsx(P,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>B.jsx(o,{label:e,text:`# ${e}
${t}`},e))]})}export{V as TemplateEditor};